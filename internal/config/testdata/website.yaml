# The spellings of Karmada's installation guide.
apiVersion: config.karmada.io/v1alpha1
kind: KarmadaInitConfig
metadata:
  name: mine
spec:
  karmadaCrds: https://files.example/v1.15.9/crds.tar.gz
  karmadaPkiPath: pki
  etcd:
    local:
      imageRepository: mirror.example/etcd
      imageTag: 3.5.16-0
      initImage:
        imageRepository: mirror.example/alpine
        imageTag: 3.20
  components:
    karmadaAPIServer:
      Repository: mirror.example/kube-apiserver
      Tag: v1.31.9
      replica: 2
    karmadaControllerManager:
      imageRepository: mirror.example/karmada-controller-manager
      imageTag: v1.15.9
