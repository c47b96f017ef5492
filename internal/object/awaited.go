package object

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/kinds"
)

// An init container often waits for a Job, such as a database migration. Once that Job is gone, no new Pod can start.
// The wait is a command line or a shell script, so this file can only look for its signs.
// In doubt, a Job counts as awaited.

const maxAwaited = 64

var (
	// jobWord matches kubectl's spellings of the resource, alone or in a list, and k8s-wait-for's.
	// The group is what follows a slash.
	jobWord = regexp.MustCompile(`^(?i)(?:[\w.]+,)*jobs?(?:-w[re])?(?:\.v1)?(?:\.batch)?(?:,[\w.,]+)?(?:/(.*))?$`)
	// jobURL matches a request that a script sends itself. The groups are the namespace and the name.
	jobURL       = regexp.MustCompile(`/apis/batch/v1/namespaces/([^/\s]*)/jobs/?([^/?\s"']*)`)
	jobNameLabel = regexp.MustCompile(`job-name==?([-a-z0-9.]+)`)
	nameLike     = regexp.MustCompile(`[a-z0-9][-a-z0-9.]*`)
)

// Awaits reports whether a selector of the object's init containers may match the Job.
func (o *Object) Awaits(job *Object) bool {
	return slices.ContainsFunc(orZero(o.more().awaits), job.mayMatch)
}

func (o *Object) readAwaited(containers []corev1.Container) {
	for _, c := range containers {
		words := slices.Concat(c.Command, c.Args)
		variables := variablesOf(c, strings.Join(words, "\n"))
		for i := range words {
			words[i] = expand(words[i], variables)
			for _, command := range commandsOf(words[i]) {
				o.readCommand(command, false)
			}
		}
		// With an image such as k8s-wait-for, the arguments are a command whose program is not named.
		o.readCommand(words, len(words) > 0 && jobWord.MatchString(words[0]))
		o.readHints(c, words)
	}
}

// readCommand reads one command. One that surely asks the API server for Jobs, but hides which, awaits them all.
func (o *Object) readCommand(words []string, asksTheServer bool) {
	// A word that follows a flag may be a name, or that flag's value.
	var names, namesOrValues, selectors []string
	var speaksOfJobs, takesNames bool
	namespace := o.Namespace
	for i, w := range words {
		program := strings.ToLower(w[strings.LastIndex(w, "/")+1:])
		asksTheServer = asksTheServer || (!speaksOfJobs && !strings.Contains(w, " ") &&
			(program == "oc" || strings.Contains(program, "kubectl") || strings.Contains(program, "wait")))
		if value, found := flagValue(words[i:], "-n", "--namespace"); found && isNamespaceName(value) {
			namespace = value
		}
		if value, found := flagValue(words[i:], "-l", "--selector"); found {
			selectors = append(selectors, value)
		}
		switch match := jobWord.FindStringSubmatch(w); {
		case match != nil:
			speaksOfJobs, takesNames = true, takesNames || match[1] == ""
			names = append(names, match[1])
		case !takesNames || strings.HasPrefix(w, "-"):
		case strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "="):
			namesOrValues = append(namesOrValues, w)
		default:
			names = append(names, w)
		}
	}
	if !speaksOfJobs || onlyPrints(words) {
		return
	}
	o.awaitNames(namespace, namesOrValues...)
	named := o.awaitNames(namespace, names...)
	for _, selector := range selectors {
		o.awaitSelector(namespace, selector)
	}
	isVariable := func(name string) bool { return strings.Contains(name, "$") }
	isInDoubt := (!named && len(selectors) == 0) || slices.ContainsFunc(names, isVariable)
	if asksTheServer && isInDoubt { // guard: awaited-in-doubt
		o.awaitSelector(namespace, "")
	}
}

// flagValue reads the flag that words start with, if it is the given one.
func flagValue(words []string, short, long string) (value string, found bool) {
	if (words[0] == short || words[0] == long) && len(words) > 1 {
		return words[1], true
	}
	if value, found = strings.CutPrefix(words[0], long+"="); found {
		return value, true
	}
	value, found = strings.CutPrefix(words[0], short)
	return strings.TrimPrefix(value, "="), found && value != ""
}

// readHints reads the signs of a wait that are no command line of kubectl's kind.
func (o *Object) readHints(c corev1.Container, words []string) {
	text := strings.Join(words, " ")
	for _, match := range jobURL.FindAllStringSubmatch(text, -1) {
		namespace := match[1]
		if !isNamespaceName(namespace) {
			namespace = o.Namespace
		}
		if !o.awaitNames(namespace, match[2]) {
			o.awaitSelector(namespace, "")
		}
	}
	for _, match := range jobNameLabel.FindAllStringSubmatch(text, -1) {
		o.awaitNames(o.Namespace, match[1])
	}
	// The program may be a script of the image's own, which takes the Job's name as a plain argument.
	if strings.Contains(strings.ToLower(c.Name+c.Image), "job") || slices.ContainsFunc(words, isFlagOrFileAboutJobs) {
		o.awaitNames(o.Namespace, words...)
		for _, w := range words {
			if _, value, found := strings.Cut(w, "="); found && isFlagOrFileAboutJobs(w) {
				o.awaitNames(o.Namespace, value)
			}
		}
	}
	// kubernetes-entrypoint takes DEPENDENCY_JOBS=NAME,NAMESPACE:NAME, or JSON that can hold labels.
	for _, variable := range c.Env {
		if !strings.Contains(strings.ToLower(variable.Name), "job") {
			continue
		}
		o.awaitNames(o.Namespace, nameLike.FindAllString(variable.Value, maxAwaited+1)...)
		for item := range strings.SplitSeq(variable.Value, ",") {
			if namespace, name, found := strings.Cut(strings.TrimSpace(item), ":"); found && isNamespaceName(namespace) {
				o.awaitNames(namespace, name)
			}
		}
		if strings.Contains(variable.Value, `"labels"`) {
			o.awaitSelector(o.Namespace, "")
		}
	}
}

func isFlagOrFileAboutJobs(w string) bool {
	return !strings.Contains(w, " ") && strings.ContainsAny(w, "-_./") && strings.Contains(strings.ToLower(w), "job")
}

// awaitNames reports whether any of the words is a valid name.
func (o *Object) awaitNames(namespace string, words ...string) (named bool) {
	for _, name := range words {
		if !isName(name) {
			continue
		}
		named = true
		if len(o.Targets(Awaits)) >= maxAwaited {
			o.awaitSelector(namespace, "")
			break
		}
		o.link(Link{Relation: Awaits, Kind: kinds.Job, Name: namespace + "/" + name})
	}
	return named
}

// awaitSelector takes a selector that cannot be read to match every Job.
func (o *Object) awaitSelector(namespace, text string) {
	selectors := orZero(o.more().awaits)
	selector, err := labels.Parse(text)
	if err != nil || len(text) > maxNameLength || len(selectors) >= maxAwaited {
		selectors, selector = nil, labels.Everything()
	}
	o.setMore().awaits = new(append(selectors, selector))
	o.link(Link{Relation: Awaits, Kind: kinds.Job, Name: namespace + "/" + AnyName})
}
