"""One chart of many objects, installed and upgraded in turns (see turns.py). Each figure is a median.

Each repeat is a new release in a new namespace. A fifth each of the objects are ConfigMaps, Secrets, ServiceAccounts,
Services and Deployments at zero replicas, and the upgrade changes the ConfigMaps and the Deployments.
OBJECTS, REPEATS and CONTENDERS change the run.
"""

import os
from contextlib import ExitStack
from dataclasses import astuple
from statistics import median

from tests.benchmark import contenders
from tests.benchmark.turns import Cost, report, start_lanes, take_turns
from tests.support import charts

OBJECTS, REPEATS = int(os.environ.get("OBJECTS", "500")), int(os.environ.get("REPEATS", "5"))
FIVE_OBJECTS = """
---
apiVersion: v1
kind: ConfigMap
metadata: {name: part-{{ . }}}
data: {round: {{ quote $.Values.podAnnotations.round }}}
---
apiVersion: v1
kind: Secret
metadata: {name: part-{{ . }}}
stringData: {password: {{ print "part-" . | sha256sum | quote }}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: part-{{ . }}}
---
apiVersion: v1
kind: Service
metadata: {name: part-{{ . }}}
spec: {selector: {app: part-{{ . }}}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: part-{{ . }}}
spec:
  replicas: {{ $.Values.replicaCount }}
  selector: {matchLabels: {app: part-{{ . }}}}
  template:
    metadata: {labels: {app: part-{{ . }}}, annotations: {{ toJson $.Values.podAnnotations }}}
    spec: {containers: [{name: web, image: "localhost/busybox:1"}]}
"""


def write_chart(api, folder):
    charts.write(charts.chart(f"{{{{ range until {OBJECTS // 5} }}}}{FIVE_OBJECTS}{{{{ end }}}}"), folder)


def median_cost(costs):
    return Cost(*map(median, zip(*map(astuple, costs), strict=True)))


def main():
    ways, names = contenders.chosen("ours", "helm", "released"), [f"app-{number}" for number in range(REPEATS)]
    with ExitStack() as stack:
        lanes = start_lanes(stack, ways, write_chart, names)
        for round, action in enumerate(("Install", "Upgrade")):
            repeats = [
                take_turns(lanes, [name], round, first=number, title=f"{action} {number + 1} of {REPEATS}")
                for number, name in enumerate(names)
            ]
            report(f"{action} {OBJECTS} objects", {way: median_cost(costs[way] for costs in repeats) for way in ways})
