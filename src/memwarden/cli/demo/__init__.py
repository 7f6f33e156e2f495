"""`memwarden demo`: one process that runs the sample kernel and the gateway, and compares them."""
