apiVersion: mongodbcommunity.mongodb.com/v1
kind: MongoDBCommunity
source: mongodb/mongodb-kubernetes-operator api/v1/mongodbcommunity_types.go
failing:
- spec:
    members: 3
    type: ReplicaSet
  status:
    phase: Failed
    message: Secret app-user-password is missing, so SCRAM credentials cannot be made
    mongoUri: ''
    currentMongoDBMembers: 0
    currentStatefulSetReplicas: 0
healthy:
- spec:
    members: 3
    type: ReplicaSet
  status:
    phase: Running
    version: 7.0.14
    mongoUri: mongodb://docs-0.docs-svc.db.svc.cluster.local:27017/?replicaSet=docs
    currentMongoDBMembers: 3
    currentStatefulSetReplicas: 3
