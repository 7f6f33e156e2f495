"""`memwarden check`: the settings, and with --upstream a populated kernel. It changes nothing."""
