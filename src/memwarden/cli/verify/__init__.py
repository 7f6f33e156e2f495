"""`memwarden verify`: tries each open route as people who may use it, and who may not."""
