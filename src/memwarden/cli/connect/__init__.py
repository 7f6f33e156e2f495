"""`memwarden connect`: the lines that point a client at the gateway."""
