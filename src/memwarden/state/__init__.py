"""What workers and replicas share: users, their tokens, and the versions that retire caches."""
