"""What workers and replicas share: users, the ledger, and the versions that retire caches."""
