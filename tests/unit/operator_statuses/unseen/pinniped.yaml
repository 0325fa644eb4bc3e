apiVersion: idp.supervisor.pinniped.dev/v1alpha1
kind: OIDCIdentityProvider
source: vmware-tanzu/pinniped apis/supervisor/idp/v1alpha1/types_oidcidentityprovider.go.tmpl
failing:
- generation: 1
  status:
    phase: Error
    conditions:
    - type: AdditionalAuthorizeParametersValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ClientCredentialsSecretValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: OIDCDiscoverySucceeded
      status: 'False'
      reason: Unreachable
      message: The issuer host name does not resolve
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: TLSConfigurationValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    phase: Ready
    conditions:
    - type: AdditionalAuthorizeParametersValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: ClientCredentialsSecretValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: OIDCDiscoverySucceeded
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: TLSConfigurationValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: authentication.concierge.pinniped.dev/v1alpha1
kind: JWTAuthenticator
source: vmware-tanzu/pinniped apis/concierge/authentication/v1alpha1/types_jwtauthenticator.go.tmpl
failing:
- generation: 1
  status:
    phase: Error
    conditions:
    - type: AuthenticatorValid
      status: Unknown
      reason: UnableToValidate
      message: Skipped because an earlier check did not pass
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: DiscoveryURLValid
      status: 'False'
      reason: InvalidDiscoveryProbe
      message: The issuer shows a certificate from an unknown authority
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: IssuerURLValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: JWKSFetchValid
      status: Unknown
      reason: UnableToValidate
      message: Skipped because an earlier check did not pass
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: JWKSURLValid
      status: Unknown
      reason: UnableToValidate
      message: Skipped because an earlier check did not pass
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'False'
      reason: NotReady
      message: One check did not pass
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: TLSConfigurationValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- generation: 1
  status:
    phase: Ready
    conditions:
    - type: AuthenticatorValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: DiscoveryURLValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: IssuerURLValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: JWKSFetchValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: JWKSURLValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Ready
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: TLSConfigurationValid
      status: 'True'
      reason: Success
      message: This check passed
      observedGeneration: 1
      lastTransitionTime: '2026-03-11T08:15:00Z'
