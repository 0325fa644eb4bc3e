apiVersion: kubeflow.org/v1beta1
kind: Experiment
source: kubeflow/katib pkg/apis/controller/experiments/v1beta1/experiment_types.go
failing:
- status:
    trials: 3
    trialsFailed: 3
    failedTrialList:
    - lr-a1
    - lr-b2
    - lr-c3
    startTime: '2026-03-11T08:02:00Z'
    completionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: Created
      status: 'True'
      reason: ExperimentCreated
      message: Accepted by the controller
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'False'
      reason: ExperimentRunning
      message: Work is under way
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Failed
      status: 'True'
      reason: ExperimentFailed
      message: More trials broke than the spec allows
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    trials: 4
    trialsSucceeded: 3
    trialsFailed: 1
    failedTrialList:
    - lr-b2
    succeededTrialList:
    - lr-a1
    - lr-c3
    - lr-d4
    currentOptimalTrial:
      bestTrialName: lr-c3
    startTime: '2026-03-11T08:02:00Z'
    completionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: Created
      status: 'True'
      reason: ExperimentCreated
      message: Accepted by the controller
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'False'
      reason: ExperimentRunning
      message: Work is under way
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Succeeded
      status: 'True'
      reason: ExperimentMaxTrialsReached
      message: The trial budget is spent
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    trials: 2
    trialsSucceeded: 2
    succeededTrialList:
    - lr-a1
    - lr-b2
    currentOptimalTrial:
      bestTrialName: lr-b2
    startTime: '2026-03-11T08:02:00Z'
    completionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: Created
      status: 'True'
      reason: ExperimentCreated
      message: Accepted by the controller
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'False'
      reason: ExperimentRunning
      message: Work is under way
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Succeeded
      status: 'True'
      reason: ExperimentGoalReached
      message: Accuracy passed the target
      lastTransitionTime: '2026-03-11T08:15:00Z'
---
apiVersion: kubeflow.org/v1beta1
kind: Trial
source: kubeflow/katib pkg/apis/controller/trials/v1beta1/trial_types.go
failing:
- status:
    startTime: '2026-03-11T08:02:00Z'
    completionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: Created
      status: 'True'
      reason: TrialCreated
      message: Accepted by the controller
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'False'
      reason: TrialRunning
      message: Work is under way
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: MetricsUnavailable
      status: 'True'
      reason: MetricsUnavailable
      message: The job never printed the objective metric
      lastTransitionTime: '2026-03-11T08:15:00Z'
- status:
    startTime: '2026-03-11T08:02:00Z'
    completionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: Created
      status: 'True'
      reason: TrialCreated
      message: Accepted by the controller
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'False'
      reason: TrialRunning
      message: Work is under way
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Failed
      status: 'True'
      reason: TrialFailed
      message: The training job used up its retries
      lastTransitionTime: '2026-03-11T08:15:00Z'
healthy:
- status:
    observation:
      metrics:
      - name: accuracy
        min: '0.71'
        max: '0.94'
        latest: '0.94'
    startTime: '2026-03-11T08:02:00Z'
    completionTime: '2026-03-11T08:15:00Z'
    conditions:
    - type: Created
      status: 'True'
      reason: TrialCreated
      message: Accepted by the controller
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Running
      status: 'False'
      reason: TrialRunning
      message: Work is under way
      lastTransitionTime: '2026-03-11T08:15:00Z'
    - type: Succeeded
      status: 'True'
      reason: TrialSucceeded
      message: The training job ended well
      lastTransitionTime: '2026-03-11T08:15:00Z'
