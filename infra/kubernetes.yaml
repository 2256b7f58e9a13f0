# What Spark and Ray jobs share on Kubernetes: a namespace, accounts, and a closed network.
apiVersion: v1
kind: Namespace
metadata: {name: vico}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vico
  namespace: vico
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/vico-job"}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vico-spark-driver
  namespace: vico
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/vico-job"}
---
# Spark's driver starts and removes its own executors.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: vico-spark-driver, namespace: vico}
rules:
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [create, get, list, watch, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: vico-spark-driver, namespace: vico}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vico-spark-driver}
subjects: [{kind: ServiceAccount, name: vico-spark-driver, namespace: vico}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-from-within, namespace: vico}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {}}]
    - from:  # KubeRay's operator asks the head how the job is doing.
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
      ports: [{port: 8265}]
