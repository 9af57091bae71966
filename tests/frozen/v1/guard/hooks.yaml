version: 1
start: echo frozen >&2; false
identity: "true"
grants: "true"
approve: "true"
stop: "true"
reset: "true"
log: "true"
finish: "true"
