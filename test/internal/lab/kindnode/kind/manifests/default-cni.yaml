# kind must have something to apply. The pod-network service does the work.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pod-network
  namespace: kube-system
