package controller_test

import (
	"testing"
	"time"

	"gleaner/internal/kinds"
)

// These scripts are for the archive, notices and adoption. The oracle makes most of their checks.

func TestWorkloadIsArchivedAgainIfItChangesBeforeItsDeletion(t *testing.T) {
	for name, change := range map[string]func(s *sim, job *item){
		"a new version": func(s *sim, job *item) { s.write(*job) },
		"a new Pod":     func(s *sim, job *item) { s.write(item{Key: s.key(kinds.Pod, "late"), job: job.Name, owner: job}) },
	} {
		for when, archivedFirst := range map[string]bool{"after its archive": true, "while it is queued": false} {
			t.Run(name+" "+when, func(t *testing.T) {
				s := newScript(t, (*sim).turnArchiveOn)
				s.addDueJobs(s.namespace, 2)
				s.evaluateAll()
				// The first Job's list of Pods is recent enough to serve the second too.
				s.startWorker("archive")
				if archivedFirst {
					s.startWorker("archive")
					s.evaluateAll()
				}
				s.advance(time.Second)
				change(s, s.objects[s.key(kinds.Job, "job-1")])
				s.catchUp(kinds.Job)
				s.catchUp(kinds.Pod)
				// The workers get to the key before it has been evaluated again.
				for s.runAnyWorker() {
					s.advance(500 * time.Millisecond)
				}
				s.work(5 * time.Second)
				if left := s.jobsIn(s.namespace); left > 0 {
					t.Errorf("%d Jobs are left", left)
				}
			})
		}
	}
}

func TestArchiveThatWaitedForAWatchIsTriedAsSoonAsItIsBack(t *testing.T) {
	checkGoesAsSoonAsWatchIsBack(newScript(t, (*sim).turnArchiveOn))
}

func TestServiceIsNotGivenToAJobThatHasBeenReplacedUnseen(t *testing.T) {
	s := newScript(t, func(s *sim) { s.rules.Adopt = true })
	service, job := item{Key: s.key(kinds.Service, "train"), job: "train"}, item{Key: s.key(kinds.Job, "train")}
	s.write(service)
	s.write(job)
	s.relistAllBut(nil)
	s.remove(s.objects[job.Key])
	s.write(job)
	s.work(5 * time.Second)
	s.rest(time.Minute)
	if !s.objects[service.Key].isOwnedBy(s.objects[job.Key]) {
		t.Errorf("the Service's owner is %v", s.objects[service.Key].owner)
	}
}

func TestAskingForAnObstacleChangesNothing(t *testing.T) {
	s := newScript(t)
	s.addDueJobs(s.namespace, 1)
	s.evaluateAll()
	s.c.Tracker.WatchingIn(kinds.Namespace, "", false)
	key := s.key(kinds.Job, "job-0")
	a, _ := s.c.Tracker.Assess(key)
	if obstacle := s.c.Deleter.Obstacle(key, a.Verdict); obstacle != "the watch of namespaces is down" {
		t.Errorf("the obstacle is %q", obstacle)
	}
	if queued := s.pool("evaluate").Queue.Len(); queued > 0 {
		t.Errorf("the question has queued %d keys", queued)
	}
}
