apiVersion: k8s.nginx.org/v1
kind: VirtualServer
source: nginx/kubernetes-ingress pkg/apis/configuration/v1/types.go
failing:
- status:
    state: Invalid
    reason: Rejected
    message: Route /cart names an upstream that is not declared
- status:
    state: Warning
    reason: AddedOrUpdatedWithWarning
    message: Loaded, but TLS secret shop-tls is absent so handshakes are refused
    externalEndpoints:
    - ip: 203.0.113.20
      ports: '[80,443]'
healthy:
- status:
    state: Valid
    reason: AddedOrUpdated
    message: shop/storefront is loaded
    externalEndpoints:
    - ip: 203.0.113.20
      ports: '[80,443]'
---
apiVersion: k8s.nginx.org/v1
kind: Policy
source: nginx/kubernetes-ingress pkg/apis/configuration/v1/types.go
failing:
- status:
    state: Invalid
    reason: Rejected
    message: The rate 10/minute is not in a form that NGINX takes
healthy:
- status:
    state: Valid
    reason: AddedOrUpdated
    message: shop/limit is loaded
