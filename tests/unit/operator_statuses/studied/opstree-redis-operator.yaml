apiVersion: redis.redis.opstreelabs.in/v1beta2
kind: RedisCluster
source: OT-CONTAINER-KIT/redis-operator api/rediscluster/v1beta2/rediscluster_types.go
failing:
- spec:
    clusterSize: 3
  status:
    state: Failed
    reason: Two nodes have dropped out of the cluster
    readyLeaderReplicas: 3
    readyFollowerReplicas: 3
healthy:
- spec:
    clusterSize: 3
  status:
    state: Ready
    reason: All shards are serving
    readyLeaderReplicas: 3
    readyFollowerReplicas: 3
