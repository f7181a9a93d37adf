#!/bin/sh
# The whole loop with curl. First, in an empty folder:
#   regraft fit THIS_FOLDER/source.json --out shop.regraft
#   regraft serve
set -eu
here=$(dirname "$0")
model=${REGRAFT_URL:-http://127.0.0.1:8000}/v1/models/shop

call() {
    curl --silent --show-error --fail-with-body --write-out '\n\n' "$@"
}

call --request PUT --data-binary @shop.regraft "$model"
call --json '{"x": [[21, 4, 7], [35, 9, 2]], "node_ids": ["a", "b"], "edges": [["a", "b"]]}' "$model/predict"
call --json "@$here/later.json" "$model/shift"
call --request PUT --json "@$here/later.json" "$model/domains/later?class_mix=source"
call "$model/domains/later?wait=60"
call --request PUT --json '{"node_ids": [0, 1, 299], "labels": ["browser", "browser", "buyer"]}' \
    "$model/domains/later/labels"
call "$model/forgetting"
call --json '{"version": 0}' "$model/rollback"
