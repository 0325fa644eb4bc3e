"""`spec.postRenderers` and `spec.commonMetadata`, as `spec.patches`."""

from provisioner.api import kubeyaml
from provisioner.api.flux.fields import Fields, without_empty
from provisioner.api.names import Object

_SELECTOR = ("group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector")


def convert(spec: Fields) -> list[Object]:
    patches: list[Object] = []
    for renderer in spec.each("postRenderers"):
        kustomize = renderer.at("kustomize")  # What follows is in kustomize's order.
        patches += [{"patch": kubeyaml.dump(body)} for body in kustomize.get("patchesStrategicMerge", [])]
        patches += [_target(entry) | {"patch": entry.required("patch")} for entry in kustomize.each("patches")]
        for entry in kustomize.each("patchesJson6902"):
            patches.append(_target(entry) | {"patch": kubeyaml.dump(entry.get("patch", []))})
        # Which containers have an image is known only once the chart is rendered, and may change with any version.
        kustomize.lose("images", "set these images in the values or by a patch, or the chart's own would run")
    common = spec.at("commonMetadata")
    if metadata := without_empty({key: common.get(key, {}) for key in ("labels", "annotations")}):
        everything = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any", **metadata}}
        patches.append({"target": {"kind": ".*"}, "patch": kubeyaml.dump(everything)})
    if spec.get("postRenderStrategy", "") == "nohooks" and patches:
        spec.lose("postRenderStrategy", "patches apply to hooks too, so narrow their targets")
    return patches


def _target(entry: Fields) -> Object:
    target = entry.at("target")
    selector = without_empty({key: target.get(key, "") for key in _SELECTOR})
    return {} if entry.body.get("target") is None else {"target": selector or {"kind": ".*"}}
