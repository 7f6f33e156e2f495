"""What `memwarden serve` costs, beside a FastAPI and httpx proxy that does the same job."""
