#!/bin/sh
# Runs the real runc, after showing each new container the scripts of the stand-in engine.
for word; do
  if [ "${previous:-}" = --bundle ]; then
    scripts='{"destination":"/standin","type":"bind","source":"/run/standin","options":["rbind","ro"]}'
    sed -i "s|\"mounts\":\\[|&$scripts,|" "$word/config.json"
    # Only a container with a limit can be killed for memory at no risk to the machine.
    if grep -qs oom_killed /run/standin/scripts.json; then
      sed -i 's|"memory":{[^}]*}|"memory":{"limit":134217728}|' "$word/config.json"
    fi
  fi
  previous=$word
done
exec /usr/sbin/runc "$@"
