# The built-in workloads that are custom resources. --kind-file takes the same format, which docs/guides/custom-kinds.md describes.
kinds:
  - name: jobset
    apiVersion: jobset.x-k8s.io/v1alpha2
    kind: JobSet
    resource: jobsets
    pods: {label: jobset.sigs.k8s.io/jobset-name}
    succeeded: {condition: Completed}
    failed: {condition: Failed}
    ownTTL: spec.ttlSecondsAfterFinished

  - name: pytorchjob
    apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    resource: pytorchjobs
    pods: {label: training.kubeflow.org/job-name}
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: tfjob
    apiVersion: kubeflow.org/v1
    kind: TFJob
    resource: tfjobs
    pods: {label: training.kubeflow.org/job-name}
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: xgboostjob
    apiVersion: kubeflow.org/v1
    kind: XGBoostJob
    resource: xgboostjobs
    pods: {label: training.kubeflow.org/job-name}
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: paddlejob
    apiVersion: kubeflow.org/v1
    kind: PaddleJob
    resource: paddlejobs
    pods: {label: training.kubeflow.org/job-name}
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: jaxjob
    apiVersion: kubeflow.org/v1
    kind: JAXJob
    resource: jaxjobs
    pods: {label: training.kubeflow.org/job-name}
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  # An evicted worker sets the condition Failed, while the operator carries on.
  - name: mpijob
    apiVersion: kubeflow.org/v1
    kind: MPIJob
    resource: mpijobs
    pods: {label: training.kubeflow.org/job-name}
    succeeded: {condition: Succeeded}
    failed: {condition: Failed}
    finishTime: &mpiFinishTime
      cel: >-
        (object.status.conditions.filter(c, c.type in ['Succeeded', 'Failed'] && c.status == 'True').map(c, c.?lastTransitionTime.orValue(null)) +
        [object.status.?completionTime.orValue(null)]).filter(t, t != null).map(t, timestamp(t)).sort().last()
    ownTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: [spec.runPolicy.cleanPodPolicy, spec.cleanPodPolicy]
    holds:
      - cel: >-
          object.status.?completionTime.orValue(null) == null &&
          object.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True' && c.?reason.orValue('') == 'MPIJobEvicted')
        message: One of its workers was evicted, and its operator may still carry on.

  # At this version ttlSecondsAfterFinished is the life of the launcher Job, which goes with the MPIJob.
  - name: mpijob
    apiVersion: kubeflow.org/v2beta1
    kind: MPIJob
    resource: mpijobs
    pods: {label: training.kubeflow.org/job-name}
    succeeded: {condition: Succeeded}
    failed:
      cel: "object.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True') && object.status.completionTime != null"
    finishTime: *mpiFinishTime
    minTTL: spec.runPolicy.ttlSecondsAfterFinished
    cleanPodPolicy: spec.runPolicy.cleanPodPolicy

  - name: trainjob
    apiVersion: trainer.kubeflow.org/v1alpha1
    kind: TrainJob
    resource: trainjobs
    pods: {label: jobset.sigs.k8s.io/jobset-name}
    succeeded: {condition: Complete}
    failed: {condition: Failed}

  # A RayJob's TTLs are the life of its Ray cluster, which goes with the RayJob. KubeRay does not store its
  # default of shutdownAfterJobFinishes, so a false is the author's request that the cluster stay. KubeRay's
  # first update drops it from the spec, and then only the annotation of kubectl apply still shows it.
  - name: rayjob
    apiVersion: ray.io/v1
    kind: RayJob
    resource: rayjobs
    pods: {label: ray.io/cluster, value: status.rayClusterName}
    succeeded:
      field: status.jobDeploymentStatus
      values: [Complete]
      onlyIf: {field: status.jobStatus, values: [SUCCEEDED]}
    failed: {field: status.jobDeploymentStatus, values: [Failed, ValidationFailed]}
    finishTime: status.endTime
    minTTL:
      cel: >-
        cel.bind(strategy, object.?spec.?deletionStrategy,
        cel.bind(jobStatus, object.status.?jobStatus.orValue(''),
        cel.bind(rules, strategy.?deletionRules.orValue([]).filter(r,
          r.condition.?jobStatus == optional.of(jobStatus) || r.condition.?jobDeploymentStatus == object.status.?jobDeploymentStatus),
        cel.bind(policy, strategy[?jobStatus == 'SUCCEEDED' ? 'onSuccess' : 'onFailure'].?policy.orValue(''),
        cel.bind(shutsDown, object.?spec.?shutdownAfterJobFinishes.orValue(
          !object.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].orValue('')
          .matches('"shutdownAfterJobFinishes": *false')),
        rules.exists(r, r.policy == 'DeleteNone') || policy == 'DeleteNone' ||
        (!shutsDown && size(rules) == 0 && policy == '' && !has(object.spec.clusterSelector))
        ? dyn('never')
        : math.greatest(rules.map(r, r.condition.?ttlSeconds.orValue(0)) + [object.?spec.?ttlSecondsAfterFinished.orValue(0)]))))))

  # A Volcano job in the phase Aborted can be resumed, and so has not finished.
  - name: volcanojob
    apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    resource: jobs
    pods: {label: volcano.sh/job-name}
    succeeded: {field: status.state.phase, values: [Completed]}
    failed: {field: status.state.phase, values: [Failed, Terminated]}
    finishTime: status.state.lastTransitionTime
    ownTTL: spec.ttlSecondsAfterFinished

  # argo retry clears the phase, the finish time and the label completed on the same object.
  - name: workflow
    shortNames: [wf]
    apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    resource: workflows
    pods: {label: workflows.argoproj.io/workflow}
    succeeded:
      cel: "object.status.phase == 'Succeeded' && object.metadata.labels['workflows.argoproj.io/completed'] == 'true'"
    failed:
      cel: "object.status.phase in ['Failed', 'Error'] && object.metadata.labels['workflows.argoproj.io/completed'] == 'true'"
    finishTime: status.finishedAt
    # secondsAfterFailure does not cover the phase Error. The archive asks for it before a Workflow has finished.
    ownTTL:
      cel: >-
        cel.bind(ttl, object.?spec.?ttlStrategy.or(object.status.?storedWorkflowTemplateSpec.?ttlStrategy),
        ttl[?{'Succeeded': 'secondsAfterSuccess', 'Error': 'secondsAfterCompletion'}[?object.status.?phase.orValue('')].orValue('secondsAfterFailure')]
        .or(ttl.?secondsAfterCompletion))
    # With artifact garbage collection, a DELETE erases the Workflow's artifacts in object storage. notSpecified means
    # that Argo has found none to erase. A CronWorkflow counts a run only after its end, and may stop by that count.
    minTTL:
      cel: >-
        'workflows.argoproj.io/artifact-gc' in object.metadata.?finalizers.orValue([]) ||
        !object.status.?artifactGCStatus.?notSpecified.orValue(false) &&
        [object.?spec, object.status.?storedWorkflowTemplateSpec].exists(spec, spec.?artifactGC.?strategy.orValue('') == 'OnWorkflowDeletion')
        ? dyn('never')
        : object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'CronWorkflow') ? dyn(duration('5m')) : null
    holds:
      - cel: "object.metadata.labels[?'workflows.argoproj.io/workflow-archiving-status'].orValue('') == 'Pending'"
        message: Argo has not archived it yet.
      - cel: "'pipeline/runid' in object.metadata.labels && object.metadata.labels[?'pipeline/persistedFinalState'].orValue('') != 'true'"
        message: Kubeflow Pipelines has not stored its result yet.

  - name: pipelinerun
    shortNames: [pr, prs]
    apiVersion: tekton.dev/v1
    kind: PipelineRun
    resource: pipelineruns
    pods: {label: tekton.dev/pipelineRun}
    succeeded: &tektonSucceeded
      cel: "object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'True')"
    failed: &tektonFailed
      cel: "object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'False')"
    finishTime: status.completionTime
    # For Tekton's pruner a negative TTL means never. The large number is over 292 years, which gleaner reads as never.
    ownTTL: &tektonTTL
      cel: "object.metadata.?annotations[?'pruner.tekton.dev/ttlSecondsAfterFinished'].optMap(ttl, int(ttl.trim()) < 0 ? 10000000000 : int(ttl.trim()))"
    # With -logs_api, Results calls a run ready while it is still sending the logs.
    minTTL: &tektonMinTTL
      cel: >-
        object.metadata.?annotations[?'results.tekton.dev/childReadyForDeletion'].hasValue() &&
        object.metadata.?annotations[?'results.tekton.dev/stored'].orValue('') != 'true' ? dyn(duration('10m')) : null
    holds:
      # This applies even if --allow-owner names PipelineRun.
      - &partOfPipelineRun
        cel: "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'PipelineRun')"
        message: It is part of a PipelineRun, and must not go alone.
        alone: true
      # With -logs_api, Results never sets the annotation stored.
      - &tektonResults
        cel: >-
          object.metadata.?finalizers.orValue([]).exists(f, f.startsWith('results.tekton.dev')) &&
          object.metadata.?annotations[?'results.tekton.dev/stored']
          .or(object.metadata.?annotations[?'results.tekton.dev/childReadyForDeletion']).orValue('') != 'true'
        message: Tekton Results has not stored it yet.
      - &tektonChains
        cel: >-
          object.metadata.?finalizers.orValue([]).exists(f, f.startsWith('chains.tekton.dev')) &&
          !(object.metadata.?annotations[?'chains.tekton.dev/signed'].orValue('') in ['true', 'failed'])
        message: Tekton Chains has not signed it yet.
      # Tekton copies the state to the parts of a run, where it never changes.
      - cel: >-
          [object.metadata.?labels, object.metadata.?annotations].exists(pairs,
            pairs[?'pipelinesascode.tekton.dev/state'].orValue('') in ['queued', 'started']) &&
          !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'PipelineRun')
        message: Pipelines-as-Code has not reported it yet, and would report it as cancelled.

  - name: taskrun
    shortNames: [tr, trs]
    apiVersion: tekton.dev/v1
    kind: TaskRun
    resource: taskruns
    pods: {label: tekton.dev/taskRun}
    succeeded: *tektonSucceeded
    failed: *tektonFailed
    finishTime: status.completionTime
    ownTTL: *tektonTTL
    minTTL: *tektonMinTTL
    holds:
      - *partOfPipelineRun
      - *tektonResults
      - *tektonChains

  # In the states SUCCEEDING, FAILING and SUBMISSION_FAILED an application may run again.
  - name: sparkapplication
    shortNames: [sparkapp]
    apiVersion: sparkoperator.k8s.io/v1beta2
    kind: SparkApplication
    resource: sparkapplications
    pods: {label: sparkoperator.k8s.io/app-name}
    succeeded: {field: status.applicationState.state, values: [COMPLETED]}
    failed: {field: status.applicationState.state, values: [FAILED]}
    # terminationTime can be missing, or left from the first attempt.
    finishTime:
      cel: >-
        [object.status.?terminationTime.orValue(null), object.status.?lastSubmissionAttemptTime.orValue(null)]
        .filter(t, t != null).map(t, timestamp(t)).sort().last()
    ownTTL: spec.timeToLiveSeconds

  # Apache's own operator may run an application again from any state but these two. Neither tells the outcome, which
  # is the last other state in a history whose keys are numbers.
  - name: apachesparkapplication
    apiVersion: spark.apache.org/v1
    kind: SparkApplication
    resource: sparkapplications
    pods: {label: spark.operator/spark-app-name}
    succeeded:
      field: status.currentState.currentStateSummary
      values: [ResourceReleased, TerminatedWithoutReleaseResources]
    failed:
      cel: >-
        cel.bind(ends, ['ResourceReleased', 'TerminatedWithoutReleaseResources'],
        cel.bind(history, object.status.?stateTransitionHistory.orValue({}),
        object.status.currentState.currentStateSummary in ends &&
        history.transformList(id, state, !(state.?currentStateSummary.orValue('') in ends), int(id)).sort().last()
        .optMap(id, history[string(id)].?currentStateSummary.orValue('')).orValue('') != 'Succeeded'))
    finishTime: status.currentState.lastTransitionTime
    # An application that was asked to keep its Pods stays until the operator has released them.
    ownTTL:
      cel: >-
        cel.bind(millis, object.?spec.?applicationTolerations.?ttlAfterStopMillis.orValue(-1),
        millis > 0 && object.status.currentState.currentStateSummary == 'ResourceReleased' ? dyn(double(millis) / 1000.0) : null)
    minTTL:
      cel: "object.status.currentState.currentStateSummary == 'ResourceReleased' ? null : dyn('never')"

  - name: daskjob
    shortNames: [djb]
    apiVersion: kubernetes.dask.org/v1
    kind: DaskJob
    resource: daskjobs
    pods: {label: dask.org/cluster-name}
    succeeded: {field: status.jobStatus, values: [Successful]}
    failed: {field: status.jobStatus, values: [Failed]}
    finishTime: status.endTime
