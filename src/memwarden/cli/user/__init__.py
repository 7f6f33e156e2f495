"""`memwarden user`: people, their tokens, their tenants and their links."""
