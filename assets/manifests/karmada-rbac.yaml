# Karmada's namespaced kinds join the built-in view and edit roles.
# Works hold a copy of each Secret that is propagated, so neither reads them. Only edit reads override policies, which may hold
# secret values too. Neither writes bindings, since a binding can name a template of another namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karmada-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - apiGroups: [autoscaling.karmada.io]
    resources: [cronfederatedhpas, cronfederatedhpas/status, federatedhpas, federatedhpas/status]
    verbs: [get, list, watch]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports, serviceexports/status, serviceimports, serviceimports/status]
    verbs: [get, list, watch]
  - apiGroups: [networking.karmada.io]
    resources: [multiclusteringresses, multiclusteringresses/status, multiclusterservices, multiclusterservices/status]
    verbs: [get, list, watch]
  - apiGroups: [policy.karmada.io]
    resources: [federatedresourcequotas, propagationpolicies]
    verbs: [get, list, watch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, resourcebindings/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karmada-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - apiGroups: [autoscaling.karmada.io]
    resources: [cronfederatedhpas, cronfederatedhpas/status, federatedhpas, federatedhpas/status]
    verbs: [create, delete, deletecollection, patch, update]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports, serviceexports/status, serviceimports, serviceimports/status]
    verbs: [create, delete, deletecollection, patch, update]
  - apiGroups: [networking.karmada.io]
    resources: [multiclusteringresses, multiclusteringresses/status, multiclusterservices, multiclusterservices/status]
    verbs: [create, delete, deletecollection, patch, update]
  - apiGroups: [policy.karmada.io]
    resources: [overridepolicies, propagationpolicies]
    verbs: [get, list, watch, create, delete, deletecollection, patch, update]
---
# Karmada reads this binding to decide whom members let it impersonate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cluster-proxy-admin
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/proxy]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cluster-proxy-admin
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "cluster-proxy-admin"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:admin"}
---
# A registering member reads cluster-info before it has any credential.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: system:karmada:bootstrap-signer-clusterinfo
  namespace: kube-public
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: system:karmada:bootstrap-signer-clusterinfo
  namespace: kube-public
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "system:karmada:bootstrap-signer-clusterinfo"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:anonymous"}
---
# A bootstrap token may ask for an agent's certificate, and gets it approved.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:agent-bootstrap
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:karmada:default-cluster-token"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:karmada:certificatesigningrequest:autoapprover
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/clusteragent]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:agent-autoapprove-bootstrap
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:karmada:certificatesigningrequest:autoapprover"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:karmada:default-cluster-token"}
---
# An agent may renew its own certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:karmada:certificatesigningrequest:selfautoapprover
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/selfclusteragent]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:agent-autoapprove-certificate-rotation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:karmada:certificatesigningrequest:selfautoapprover"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:karmada:agents"}
---
# karmadactl register takes this identity to grant the agent its roles. It makes a bootstrap token as strong as an admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:karmada:agent-rbac-generator
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:karmada:agent-rbac-generator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:karmada:agent-rbac-generator"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:karmada:agent:rbac-generator"}
