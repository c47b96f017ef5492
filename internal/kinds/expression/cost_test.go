package expression

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// large has fields of the sizes that the API server accepts.
func large() Object {
	numbers, others, table := make([]any, 100_000), make([]any, 100_000), Object{}
	for i := range numbers {
		numbers[i], others[i], table[fmt.Sprint(i)] = int64(i), int64(-1-i), true
	}
	return Object{
		"numbers": numbers, "others": others, "table": table, "few": numbers[:100], "nested": []any{numbers},
		"words": slices.Repeat([]any{"w"}, 10_000), "text": strings.Repeat("a", 60_000),
		"long": strings.Repeat("a", 600_000), "pattern": strings.Repeat("a{1000}", 1000),
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestCostlyCallIsRefusedBeforeItRuns(t *testing.T) {
	object := large()
	for _, source := range []string{
		"size(object.text.replace('a', object.text.substring(57000))) > 0",
		"size(object.text.replace('', object.text.substring(57000), 50000)) > 0",
		"size(object.words.join(object.text.substring(40000))) > 0",
		"object.text.matches(object.pattern)",
		"size('%s'.format([object.few.map(n, object.numbers)])) > 0",
		"size(object.few.map(n, object.numbers).flatten()) > 0",
		"object.few.map(n, object.numbers) == object.few.map(n, object.numbers)",
		"object.few.all(n, object.nested == object.nested)",
		"object.few.all(n, !(-1 in object.numbers))",
		"object.few.all(n, size(object.numbers.sort()) > 0)",
		"object.few.all(n, math.greatest(object.numbers) > 0)",
		"object.few.all(n, size(object.long + object.long) > 0)",
		"object.few.all(n, size(object.long) > 0)",
		"object.few.all(n, size(bytes(object.long)) > 0)",
		"object.few.all(n, size(object.long.split('')) > 0)",
		"object.few.all(n, size(lists.range(999999)) > 0)",
		"object.words.all(w, object.few.all(n, timestamp(0).getHours('Asia/Tokyo') == 9))",
		"size(object.numbers.distinct()) > 0",
		"sets.intersects(object.numbers, object.others)",
		"sets.contains(object.numbers, object.numbers)",
		"sets.equivalent(object.numbers, object.numbers)",
		"object.numbers.hasAny(object.others)",
		"object.numbers.hasAll(object.numbers)",
		"object.numbers.hasOnly(object.numbers)",
		"object.numbers.hasExactly(object.numbers)",
		"object.long.indexOf(object.text + 'b') > 0",
		"object.long.lastIndexOf(object.text + 'b') > 0",
	} {
		t.Run(source, func(t *testing.T) {
			e := &Expression{Source: source, Result: Bool}
			if err := e.Compile(); err != nil {
				t.Fatal(err)
			}
			var err error
			bytes := allocatedBy(func() { _, err = e.Bool(object) })
			if err == nil || !strings.Contains(err.Error(), "cost limit") || bytes > 64<<20 {
				t.Errorf("allocated %d MiB, and gave the error %v", bytes>>20, err)
			}
		})
	}
}

func TestLoopsRunOverTheLimit(t *testing.T) {
	object := large()
	for _, source := range []string{
		"size(object.words.transformMap(i, w, w)) > 0",
		"object.few.all(n, size(object.numbers.filter(m, false)) == 0)",
		"object.few.all(n, !object.numbers.exists_one(m, false))",
	} {
		_, err := (&Expression{Source: source, Result: Bool}).Bool(object)
		if err == nil || !strings.Contains(err.Error(), "cost limit") {
			t.Errorf("%s gave the error %v", source, err)
		}
	}
}

func TestCheapCallsOnALargeObjectPass(t *testing.T) {
	object := large()
	for _, source := range []string{
		"size(object.few.distinct()) == 100 && sets.intersects(object.few, [7]) && !sets.intersects([-1], object.numbers)",
		"size(object.long.replace('a', 'bb')) == 1200000 && size(object.text.replace('a', object.text, 1)) == 119999",
		"object.long.contains('aa') && object.long.indexOf('b') == -1 && object.long.matches('^a+$')",
		"object.words.all(w, size(object.numbers) > 0 && object.numbers != null && object.table != {'a': true})",
		"object.words.all(w, '7' in object.table && object.?numbers.hasValue() && object.long.startsWith('a'))",
		"size(object.words.map(w, w + 's')) == 10000 && size(object.few.transformMap(i, n, object.table)) == 100",
		"object.numbers.sort().last() == optional.of(99999) && object.few.sortBy(n, -n)[0] == 99",
		"object.few.all(n, object.table.exists(key, true))",
		"object.words.join(',').split(',') == object.words && '%d'.format([1]) == '1' && 1 < 1.5",
	} {
		var passes bool
		var err error
		bytes := allocatedBy(func() { passes, err = (&Expression{Source: source, Result: Bool}).Bool(object) })
		if !passes || bytes > 64<<20 {
			t.Errorf("%s: allocated %d MiB, and gave %v, %v", source, bytes>>20, passes, err)
		}
	}
}
