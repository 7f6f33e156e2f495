"""`memwarden adopt`: gives owners to data that has none."""
