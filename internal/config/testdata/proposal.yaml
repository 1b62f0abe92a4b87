# The layout of Karmada's design document for the file.
apiVersion: config.karmada.io/v1alpha1
kind: KarmadaInitConfig
spec:
  etcd:
    local:
      image: {imageRepository: mirror.example/etcd, imageTag: latest}
      storageMode: PVC
      replicas: 5
  images:
    imagePullSecrets: [MirrorLogin]
  components:
    karmadaAPIServer:
      image: {imageRepository: mirror.example/kube-apiserver, imageTag: v1.33.0}
      serviceType: NodePort
      advertiseAddress: 192.0.2.1
    karmadaControllerManager:
      image: {imageRepository: mirror.example/manager, imageTag: v0.0.0-master}
  networking: {namespace: fleet, port: 31000}
  storage: {storageClassName: quick}
