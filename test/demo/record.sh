#!/usr/bin/env bash
# Records a real install, join, migration and move on a lab cluster with a slowed link, for the demo command to play.
# Run from the repository's root, as root on Linux, after make build lab.
set -euo pipefail

export LAB_NAME=${LAB_NAME:-demo}
rate=${RATE:-60mbit}
taken=$(mktemp -d)
trap 'rm -rf "$taken"' EXIT

bin/lab up --nodes 2 --members 2 --member-nodes 2
trap 'bin/lab down; rm -rf "$taken"' EXIT
bin/lab throttle "$rate"

# The install runs in a home directory of its own, on a private mount, so that no path in it is this machine's.
cp bin/karmada-install "$(bin/lab kubeconfig host)" "$(bin/lab kubeconfig member1)" "$(bin/lab kubeconfig member2)" test/demo/shop.yaml "$taken"
bin/lab run unshare --mount bash -euc '
	cd "$1"
	mount -t tmpfs home /home
	install -D -m 600 host.config /home/demo/.kube/config
	unset KUBECONFIG XDG_CACHE_HOME XDG_CONFIG_HOME
	export HOME=/home/demo
	kubectl config rename-context host lab
	./karmada-install demo --capture-host .
	./karmada-install install --yes --config demo.yaml --record demo.jsonl --progress plain "${@:2}"
	kubectl --kubeconfig member1.config apply -f shop.yaml
	kubectl --kubeconfig member1.config -n shop rollout status deployment/web
	./karmada-install join eu-1 --cluster-kubeconfig member1.config --record demo-join.jsonl --progress plain
	./karmada-install promote --all -n shop -C eu-1 --yes --record demo-promote.jsonl --progress plain
	./karmada-install join us-1 --cluster-kubeconfig member2.config --progress plain
	./karmada-install place --all -n shop -C us-1 --yes --record demo-place.jsonl --progress plain
' record "$taken" $(bin/lab flags | sed -E 's/--crds [^ ]+//') # without --crds, they come from the release's URL

for path in "$PWD" "$HOME/" "$taken" "$(dirname "$(bin/lab kubeconfig host)")"; do
	if grep -F -- "$path" "$taken"/demo*.json*; then
		echo "The recording holds $path, so it was not kept." >&2
		exit 1
	fi
done
install -m 644 "$taken"/demo*.json* assets/
