"""`memwarden audit`: who read this item, what did this user reach, what was refused and why."""
