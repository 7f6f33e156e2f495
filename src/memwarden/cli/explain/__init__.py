"""`memwarden explain`: how a request would be decided, or how a past one was."""
