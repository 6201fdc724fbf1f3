"""What all nodes agree on, and the store that holds it. One node is a cluster of one."""
