"""Telling a person's tool from a controller, by the name of its field manager."""

import pytest

from provisioner.api.managers import is_controller

PEOPLE = """
    kubectl kubectl-edit kubectl-client-side-apply kubectl.exe kubectl-cert_manager oc k9s Lens OpenLens headlamp
    Mozilla curl dashboard dashboard-api kubernetes-dashboard GoogleCloudConsole istioctl argo-cli OpenAPI-Generator
    python-requests Python-urllib Go-http-client node-fetch node HashiCorp Terraform unknown before-first-apply helm
"""
CONTROLLERS = """
    kube-controller-manager kube-scheduler kubelet k3s admissionsenforcer pilot-discovery cainjector cert-manager
    clusterrole-aggregation-controller helm-controller argocd-controller terraform-controller ansible-operator kopf keda
    manager Reloader node-problem-detector ocm-agent octavia-ingress javelin dashboard-operator client-cert-rotator
"""


@pytest.mark.parametrize(("names", "expected"), [(PEOPLE, False), (CONTROLLERS, True)], ids=["people", "controllers"])
def test_a_name_is_a_controllers_unless_it_is_a_tools(names, expected):
    assert [name for name in names.split() if is_controller(name) != expected] == []
