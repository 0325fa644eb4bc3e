apiVersion: cr.kanister.io/v1alpha1
kind: ActionSet
source: kanisterio/kanister pkg/apis/cr/v1alpha1/types.go
failing:
- status:
    state: failed
    actions:
    - name: backup
      blueprint: pg-dump
      object:
        kind: statefulset
        name: pg
        namespace: db
      phases:
      - name: dump
        state: failed
      - name: upload
        state: pending
      deferPhase:
        name: ''
        state: ''
    error:
      message: The dump command exited with code 2
healthy:
- status:
    state: complete
    actions:
    - name: backup
      blueprint: pg-dump
      object:
        kind: statefulset
        name: pg
        namespace: db
      phases:
      - name: dump
        state: complete
      - name: upload
        state: complete
      deferPhase:
        name: ''
        state: ''
    error:
      message: ''
    progress:
      percentCompleted: '100'
      lastTransitionTime: '2026-03-11T08:15:00Z'
