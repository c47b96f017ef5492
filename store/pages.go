package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"os"
	"slices"
)

// These constants describe the layout of a bbolt file, which is the same in all bbolt releases.
const (
	pageHeader         = 16
	elementSize        = 16
	metaChecksumOffset = 56
	branchPage         = 0x01
	leafPage           = 0x02
	freelistPage       = 0x10
	bucketLeaf         = 0x01
)

var byteOrder = binary.NativeEndian

// extent says how much of a file is checked when it is opened.
type extent bool

const (
	everything extent = false
	// onlyBranches leaves out the leaves of the buckets, which are 99 of 100 pages.
	onlyBranches extent = true
)

// checkPages detects the kinds of damage that bbolt ignores or cannot survive:
//
//   - If one meta page is bad, bbolt silently falls back to the previous transaction.
//     That could undo the restart of a grace timer, and the object would be deleted early.
//   - A page that points to its own ancestor makes a cursor allocate memory forever.
//   - A page that is in use and also on the freelist gets overwritten later.
//
// Tx.Check detects some of this, but it panics on its own goroutine, where the caller cannot recover. checkPages also
// panics on an offset that is out of range, but on the caller's goroutine, so it must be called inside recoverDamage.
func checkPages(path string, pageSize int, check extent) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var meta []byte
	for id := range 2 {
		page := make([]byte, pageHeader+metaChecksumOffset+8)
		if _, err := file.ReadAt(page, int64(id*pageSize)); err != nil {
			return err
		}
		hash, body := fnv.New64a(), page[pageHeader:]
		_, _ = hash.Write(body[:metaChecksumOffset])
		if hash.Sum64() != byteOrder.Uint64(body[metaChecksumOffset:]) {
			return errors.New("a meta page fails its checksum")
		}
		if meta == nil || byteOrder.Uint64(body[48:]) > byteOrder.Uint64(meta[48:]) {
			meta = body
		}
	}
	root, freelist, count := byteOrder.Uint64(meta[16:]), byteOrder.Uint64(meta[32:]), byteOrder.Uint64(meta[40:])
	if count > uint64(info.Size())/uint64(pageSize) {
		return errors.New("the file is truncated")
	}
	p := &pageChecker{file: file, size: uint64(pageSize), visited: make([]bool, count), extent: check}
	_, err = p.checkTree(root, nil, everything)
	if err := errors.Join(err, p.visit(0), p.visit(1), p.checkFreelist(freelist)); err != nil {
		return err
	}
	if check == everything && slices.Contains(p.visited, false) {
		return errors.New("a page is neither in use nor free")
	}
	return nil
}

// pageChecker walks the file and checks that each page is reached exactly once.
type pageChecker struct {
	file    *os.File
	size    uint64
	visited []bool
	extent  extent
}

func (p *pageChecker) visit(id uint64) error {
	if id >= uint64(len(p.visited)) || p.visited[id] {
		return errors.New("a page is out of range, or used twice")
	}
	p.visited[id] = true
	return nil
}

// read returns a page together with its overflow pages, and marks them all as visited.
func (p *pageChecker) read(id uint64) (page []byte, flags, count uint16, err error) {
	for n, overflow := uint64(0), uint64(0); n <= overflow; n++ {
		if err := p.visit(id + n); err != nil {
			return nil, 0, 0, err
		}
		page = append(page, make([]byte, p.size)...)
		if _, err := p.file.ReadAt(page[n*p.size:], int64((id+n)*p.size)); err != nil {
			return nil, 0, 0, err
		}
		if byteOrder.Uint64(page) != id {
			return nil, 0, 0, errors.New("a page has the wrong number")
		}
		overflow = uint64(byteOrder.Uint32(page[12:]))
	}
	return slices.Clip(page), byteOrder.Uint16(page[8:]), byteOrder.Uint16(page[10:]), nil
}

// checkTree checks the page id and all pages below it. firstKey is the key that
// the parent page holds for this page, or nil for a root page.
func (p *pageChecker) checkTree(id uint64, firstKey []byte, check extent) (isLeaf bool, err error) {
	page, flags, count, err := p.read(id)
	if err != nil {
		return false, err
	}
	if flags != branchPage && flags != leafPage {
		return false, errors.New("a page has the wrong type")
	}
	// All leaves are at the same depth, so the first child tells what the others are.
	var childrenAreLeaves bool
	for i := range int(count) {
		element := page[pageHeader+i*elementSize:]
		var key []byte
		switch child := byteOrder.Uint64(element[8:]); {
		case childrenAreLeaves && check == onlyBranches:
			err = p.visit(child)
		case flags == branchPage:
			key = element[byteOrder.Uint32(element):][:byteOrder.Uint32(element[4:])]
			childrenAreLeaves, err = p.checkTree(child, key, check)
		default:
			data := element[byteOrder.Uint32(element[4:]):]
			key = data[:byteOrder.Uint32(element[8:])]
			if value := data[len(key):][:byteOrder.Uint32(element[12:])]; byteOrder.Uint32(element)&bucketLeaf != 0 {
				err = p.checkBucket(value)
			}
		}
		if err != nil {
			return false, err
		}
		if i == 0 && firstKey != nil && !bytes.Equal(key, firstKey) {
			return false, errors.New("a page's first key differs from the key in its parent page")
		}
	}
	return flags == leafPage, nil
}

// checkBucket checks a bucket. A bucket either has its own pages, or has a single leaf inline after its header.
func (p *pageChecker) checkBucket(header []byte) error {
	if root := byteOrder.Uint64(header); root != 0 {
		_, err := p.checkTree(root, nil, p.extent)
		return err
	}
	if byteOrder.Uint16(header[16+8:]) != leafPage {
		return errors.New("an inline bucket is not a leaf")
	}
	return nil
}

func (p *pageChecker) checkFreelist(id uint64) error {
	page, flags, short, err := p.read(id)
	if err != nil {
		return err
	}
	if flags != freelistPage {
		return errors.New("the list of free pages has the wrong type")
	}
	ids, count := page[pageHeader:], uint64(short)
	if short == 0xFFFF {
		ids, count = ids[8:], byteOrder.Uint64(ids)
	}
	for i := range count {
		if err := p.visit(byteOrder.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}
