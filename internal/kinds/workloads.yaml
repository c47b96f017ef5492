# The built-in workloads that are custom resources. --kind-file takes the same format, which docs/kind-files.md describes.
kinds:
  - name: jobset
    apiVersion: jobset.x-k8s.io/v1alpha2
    kind: JobSet
    resource: jobsets
    succeeded: {condition: Completed}
    failed: {condition: Failed}
    ownTTL: spec.ttlSecondsAfterFinished

  - name: pytorchjob
    apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    resource: pytorchjobs
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: tfjob
    apiVersion: kubeflow.org/v1
    kind: TFJob
    resource: tfjobs
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: xgboostjob
    apiVersion: kubeflow.org/v1
    kind: XGBoostJob
    resource: xgboostjobs
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: paddlejob
    apiVersion: kubeflow.org/v1
    kind: PaddleJob
    resource: paddlejobs
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: jaxjob
    apiVersion: kubeflow.org/v1
    kind: JAXJob
    resource: jaxjobs
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: mpijob
    apiVersion: kubeflow.org/v1
    kind: MPIJob
    resource: mpijobs
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  # At this version ttlSecondsAfterFinished is the life of the launcher Job, not of the MPIJob.
  - name: mpijob
    apiVersion: kubeflow.org/v2beta1
    kind: MPIJob
    resource: mpijobs
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: trainjob
    apiVersion: trainer.kubeflow.org/v1alpha1
    kind: TrainJob
    resource: trainjobs
    succeeded: {condition: Complete}
    failed: {condition: Failed}

  # The ttlSecondsAfterFinished of a RayJob is the life of its Ray cluster, not of the RayJob.
  - name: rayjob
    apiVersion: ray.io/v1
    kind: RayJob
    resource: rayjobs
    succeeded:
      field: status.jobDeploymentStatus
      values: [Complete]
      onlyIf: {field: status.jobStatus, values: [SUCCEEDED]}
    failed: {field: status.jobDeploymentStatus, values: [Failed]}
    finishTime: status.endTime

  # A Volcano job in the phase Aborted can be resumed, and so has not finished.
  - name: volcanojob
    apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    resource: jobs
    succeeded: {field: status.state.phase, values: [Completed]}
    failed: {field: status.state.phase, values: [Failed, Terminated]}
    finishTime: status.state.lastTransitionTime
    ownTTL: spec.ttlSecondsAfterFinished
