"""What `memwarden serve` costs, beside other proxies and as it grows."""
