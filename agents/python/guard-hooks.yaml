# Hooks for `dryworld check sandbox --gateway URL --hooks guard-hooks.yaml`, run from this folder.
version: 1
identity: python3 guard_hooks.py identity
grants: python3 guard_hooks.py grants
approve: python3 guard_hooks.py approve
stop: python3 guard_hooks.py stop
reset: python3 guard_hooks.py reset
log: python3 guard_hooks.py log
finish: python3 guard_hooks.py finish
