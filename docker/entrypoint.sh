#!/bin/sh
# In a container the server listens on 0.0.0.0 and cannot see who reaches it. PUBLISH_ADDRESS says
# where the host publishes the port, and only loopback excuses it from having API keys.
case "${PUBLISH_ADDRESS:-}" in
    127.0.0.1 | ::1) export REGRAFT_ALLOW_NO_KEYS="${REGRAFT_ALLOW_NO_KEYS:-true}" ;;
esac
exec regraft "$@"
