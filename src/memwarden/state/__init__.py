"""What workers and replicas share: users, the ledger, and the versions that retire caches.

`database` connects, `schema` has the tables, and most other modules hold the queries of one table.
The ledger is the table `claims`. The module `claims` reads it for a kernel that has owners of its
own, and `entries` for one that has none; `ledger` is both, as an adapter is given them.
"""
