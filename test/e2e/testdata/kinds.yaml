# One object of each built-in kind that can be promoted. Tests fill in NAMESPACE and IMAGE.
{apiVersion: v1, kind: ConfigMap, metadata: {name: one, namespace: NAMESPACE}, data: {key: value}}
---
{apiVersion: v1, kind: Secret, metadata: {name: one, namespace: NAMESPACE}, stringData: {key: value}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: one, namespace: NAMESPACE}}
---
{apiVersion: v1, kind: Service, metadata: {name: one, namespace: NAMESPACE}, spec: {selector: {app: none}, ipFamilyPolicy: PreferDualStack, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: manual, namespace: NAMESPACE}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: one, namespace: NAMESPACE}, spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAMESPACE}, spec: {storageClassName: NAMESPACE, capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/lib/NAMESPACE}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: one, namespace: NAMESPACE}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: IMAGE, command: [sleep, "86400"]}]}}
---
{apiVersion: v1, kind: PodTemplate, metadata: {name: one, namespace: NAMESPACE}, template: {metadata: {labels: {app: one}}, spec: {nodeSelector: {none: none}, containers: [{name: main, image: IMAGE}]}}}
---
{apiVersion: v1, kind: ReplicationController, metadata: {name: one, namespace: NAMESPACE}, spec: {replicas: 0, template: {metadata: {labels: {app: one}}, spec: {nodeSelector: {none: none}, containers: [{name: main, image: IMAGE}]}}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: one, namespace: NAMESPACE}, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Gi}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: one, namespace: NAMESPACE}, spec: {hard: {configmaps: "100"}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: one, namespace: NAMESPACE}, spec: {replicas: 0, selector: {matchLabels: {app: one}}, template: {metadata: {labels: {app: one}}, spec: {containers: [{name: main, image: IMAGE}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: one, namespace: NAMESPACE}, spec: {replicas: 0, selector: {matchLabels: {app: set}}, template: {metadata: {labels: {app: set}}, spec: {containers: [{name: main, image: IMAGE}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: one, namespace: NAMESPACE}, spec: {replicas: 0, selector: {matchLabels: {app: one}}, template: {metadata: {labels: {app: one}}, spec: {containers: [{name: main, image: IMAGE}]}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: one, namespace: NAMESPACE}, spec: {selector: {matchLabels: {app: one}}, template: {metadata: {labels: {app: one}}, spec: {nodeSelector: {none: none}, containers: [{name: main, image: IMAGE}]}}}}
---
{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: one, namespace: NAMESPACE}, revision: 1, data: {}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: one, namespace: NAMESPACE}, spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: main, image: IMAGE}]}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: one, namespace: NAMESPACE}, spec: {schedule: 0 3 29 2 *, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: IMAGE}]}}}}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: one, namespace: NAMESPACE}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: one}, maxReplicas: 2}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: one, namespace: NAMESPACE}, spec: {minAvailable: 1, selector: {matchLabels: {app: one}}}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: one, namespace: NAMESPACE}, spec: {defaultBackend: {service: {name: one, port: {number: 80}}}}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: NAMESPACE}, spec: {controller: example.com/none}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: one, namespace: NAMESPACE}, spec: {podSelector: {matchLabels: {app: one}}}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: one, namespace: NAMESPACE}, addressType: IPv4, endpoints: [{addresses: [192.0.2.1]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: one, namespace: NAMESPACE}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: one, namespace: NAMESPACE}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: one}, subjects: [{kind: ServiceAccount, name: one, namespace: NAMESPACE}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAMESPACE}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAMESPACE}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAMESPACE}, subjects: [{kind: Group, name: NAMESPACE}]}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NAMESPACE}, value: 7}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: NAMESPACE}, handler: none}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NAMESPACE}, provisioner: example.com/none}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: NAMESPACE}, spec: {}}
---
{apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: NAMESPACE}, driverName: example.com, parameters: {key: value}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: NAMESPACE}, spec: {}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: one, namespace: NAMESPACE}, spec: {devices: {requests: [{name: one, exactly: {deviceClassName: NAMESPACE}}]}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one, namespace: NAMESPACE}, spec: {spec: {devices: {requests: [{name: one, exactly: {deviceClassName: NAMESPACE}}]}}}}
---
{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: NAMESPACE}, spec: {type: Limited, limited: {nominalConcurrencyShares: 1, limitResponse: {type: Reject}}}}
---
{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: NAMESPACE}, spec: {priorityLevelConfiguration: {name: NAMESPACE}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAMESPACE}, webhooks: [{name: none.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://none.example.com"}, rules: [{apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [nones]}]}]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: NAMESPACE}, webhooks: [{name: none.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://none.example.com"}, rules: [{apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [nones]}]}]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: NAMESPACE}, spec: {matchConstraints: {resourceRules: [{apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [nones]}]}, validations: [{expression: "true"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: NAMESPACE}, spec: {policyName: NAMESPACE, validationActions: [Audit]}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.NAMESPACE.example.com}, spec: {group: NAMESPACE.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}
