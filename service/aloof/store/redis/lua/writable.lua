#!lua flags=allow-oom
-- As a script that may write, it is refused by a replica, and by a server that cannot persist or lacks replicas.
return 1
