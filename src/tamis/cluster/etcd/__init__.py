"""The store of a cluster: etcd, through its JSON gateway. A single node imports none of this.

Each module builds on those before it:

    gateway    HTTP: endpoints, deadlines, TLS and sign-in
    lease      keeps a node's keys alive
    keyspace   the cluster's keys, mirrored and swapped
    journal    edits that are too large for one of etcd's transactions
    memory     the node's own copy of the state
    epochs     notices that etcd has lost history, and rebuilds it from the nodes' copies
    store      the `Store` that a node sees

The keys, under /tamis/CLUSTER_NAME/:

    state/KEY    the records of `ClusterState`; a large one is compressed with zlib
    head         written with every change of state, whose revision it gives
    epoch        which cluster this is, and how often it has been rebuilt
    witness/ID   a node writes it with each of its edits, and soon after it has seen others'
    reports/ID   what a node holds, during a rebuild
    lock, journal/N, pending    a large edit under way
"""
