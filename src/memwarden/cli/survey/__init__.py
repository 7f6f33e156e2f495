"""`memwarden check --upstream`: reads a populated kernel, and changes nothing."""
