apiVersion: v2
name: gleaner
description: Removes what batch work leaves behind in a Kubernetes cluster
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [jobs, cleanup, garbage-collection]
