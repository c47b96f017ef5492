package expression

import (
	"math/bits"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// Prices are in cel-go's units: one for an item of a list or a map, or for ten bytes of text.
const (
	bytesPerUnit = 10
	keysPerUnit  = 10
	// zonePrice is for a named time zone, which is read again at each call.
	zonePrice = 100
	// tooMuch is where counting stops, so that no product of two sizes overflows.
	tooMuch int64 = costLimit + 1
)

// price bounds the time and memory that a call takes. The arguments may still be of the wrong types.
func price(function string, args []ref.Val) int64 {
	arg := func(i int) ref.Val {
		if i < len(args) {
			return args[i]
		}
		return types.NullValue
	}
	first, second := arg(0), arg(1)
	switch function {
	case "dyn", "type", "first", "last", "hasValue", "value", "optional.of", "optional.ofNonZeroValue":
		return 1
	case "size":
		return textWeight(first)
	case "startsWith", "endsWith":
		return textWeight(second)
	case operators.Add:
		// The macros add to their list in place.
		return textWeight(first) + textWeight(second) - 1 + items(second)
	case "cel.@mapInsert":
		// transformMap calls this for each entry, and cel-go then copies the keys so far, to check the map's type.
		return items(first)/keysPerUnit + textWeight(second) + items(second)
	case "slice", "reverse":
		return textWeight(first) + items(first)
	case operators.Equals, operators.NotEquals:
		return lighter(first, second)
	case operators.In:
		if _, isMap := second.(traits.Mapper); isMap {
			return textWeight(first)
		}
		return weight(second, tooMuch)
	case "sort", "@sortByAssociatedKeys":
		return weight(args[len(args)-1], tooMuch) * int64(1+bits.Len64(uint64(items(first)))/4)
	case "distinct":
		return (1 + items(first)/2) * weight(first, tooMuch)
	case "sets.contains", "sets.equivalent", "sets.intersects", "hasOnly", "hasAny", "hasAll", "hasExactly":
		return (1 + items(first)) * weight(second, tooMuch)
	case "flatten":
		return weight(first, tooMuch) * max(1, count(second))
	case "lists.range":
		return 1 + count(first)
	case "indexOf", "lastIndexOf":
		return textWeight(first) * textWeight(second)
	case "join":
		return weight(first, tooMuch) + items(first)*(textWeight(second)-1)
	case "split":
		return textWeight(first) + occurrences(first, second, arg(2))
	case "replace":
		return textWeight(first) + occurrences(first, second, arg(3))*int64(len(text(arg(2))))/bytesPerUnit
	case "matches":
		steps := patternSize(text(second))
		return int64(len(text(second))) + steps + steps*textWeight(first)/4
	}
	if first.Type() == types.TimestampType && second.Type() == types.StringType {
		return zonePrice + textWeight(second)
	}
	// Any other function goes through its arguments at most once.
	total := int64(1)
	for _, value := range args {
		total += weight(value, tooMuch) - 1
	}
	return total
}

func text(value ref.Val) string {
	s, _ := value.(types.String)
	return string(s)
}

func count(value ref.Val) int64 {
	n, _ := value.(types.Int)
	return min(max(int64(n), 0), tooMuch)
}

// textWeight is 1 for anything but a string or bytes.
func textWeight(value ref.Val) int64 {
	data, _ := value.(types.Bytes)
	return min(1+int64(len(text(value))+len(data))/bytesPerUnit, tooMuch)
}

// items is 0 for anything but a list or a map.
func items(value ref.Val) int64 {
	switch value := value.(type) {
	case traits.Lister:
		return count(value.Size())
	case traits.Mapper:
		return count(value.Size())
	}
	return 0
}

// weight is the size of a value with all that it holds, but at most limit. It takes no longer than that to find out.
func weight(value ref.Val, limit int64) int64 {
	if optional, is := value.(*types.Optional); is && optional.HasValue() {
		return weight(optional.GetValue(), limit)
	}
	total := textWeight(value)
	if n := items(value); n == 0 || n >= limit {
		return min(total+n, limit)
	}
	table, isMap := value.(traits.Mapper)
	for i := value.(traits.Iterable).Iterator(); total < limit && i.HasNext() == types.True; {
		item := i.Next()
		if isMap {
			total, item = total+textWeight(item)-1, table.Get(item)
		}
		total += weight(item, max(1, limit-total))
	}
	return min(total, limit)
}

// lighter is the lesser weight of two values. It does not go through all of the heavier one.
func lighter(a, b ref.Val) int64 {
	for limit := int64(4); ; limit = min(limit*16, tooMuch) {
		if least := weight(b, weight(a, limit)); least < limit || limit == tooMuch {
			return least
		}
	}
}

// occurrences counts how often split or replace finds part in whole. atMost is their optional last argument.
func occurrences(whole, part, atMost ref.Val) int64 {
	found := int64(strings.Count(text(whole), text(part)))
	if n, isGiven := atMost.(types.Int); isGiven && n >= 0 {
		return min(found, int64(n))
	}
	return found
}

// patternSize is about the number of instructions that a regular expression compiles to.
func patternSize(pattern string) int64 {
	if len(pattern) > maxLength {
		return tooMuch
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 1
	}
	return nodeSize(parsed)
}

func nodeSize(node *syntax.Regexp) int64 {
	size := int64(1 + len(node.Rune)/bytesPerUnit)
	if node.Op == syntax.OpLiteral {
		size = int64(len(node.Rune))
	}
	for _, inner := range node.Sub {
		size += nodeSize(inner)
	}
	return min(size*int64(max(1, node.Min, node.Max)), tooMuch)
}
