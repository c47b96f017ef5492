package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"os"
	"slices"
)

// The layout of a bbolt file, which is the same in all its releases.
const (
	pageHeader   = 16
	elementSize  = 16
	metaSummed   = 56
	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketLeaf   = 0x01
)

var order = binary.NativeEndian

// checkPages finds the damage that bbolt passes over or cannot survive:
//
//   - With one bad meta page, bbolt silently uses the transaction before. A clock
//     that the last one had restarted would come back, and its object go early.
//   - A page that points at its own ancestor makes a cursor allocate without end.
//   - A page in use that is also listed as free gets overwritten later.
//
// Tx.Check sees some of this, but panics on a goroutine where nothing can recover.
// Here an offset out of range panics on the caller's, under guarded.
func checkPages(path string, pageSize int) error {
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
		page := make([]byte, pageHeader+metaSummed+8)
		if _, err := file.ReadAt(page, int64(id*pageSize)); err != nil {
			return err
		}
		hash, body := fnv.New64a(), page[pageHeader:]
		_, _ = hash.Write(body[:metaSummed])
		if hash.Sum64() != order.Uint64(body[metaSummed:]) {
			return errors.New("a meta page fails its checksum")
		}
		if meta == nil || order.Uint64(body[48:]) > order.Uint64(meta[48:]) {
			meta = body
		}
	}
	root, freelist, count := order.Uint64(meta[16:]), order.Uint64(meta[32:]), order.Uint64(meta[40:])
	if count > uint64(info.Size())/uint64(pageSize) {
		return errors.New("the file is truncated")
	}
	p := &pages{file: file, size: uint64(pageSize), claimed: make([]bool, count)}
	if err := errors.Join(p.claim(0), p.claim(1), p.tree(root, nil), p.free(freelist)); err != nil {
		return err
	}
	if slices.Contains(p.claimed, false) {
		return errors.New("a page is neither in use nor free")
	}
	return nil
}

type pages struct {
	file    *os.File
	size    uint64
	claimed []bool
}

func (p *pages) claim(id uint64) error {
	if id >= uint64(len(p.claimed)) || p.claimed[id] {
		return errors.New("a page is out of range, or used twice")
	}
	p.claimed[id] = true
	return nil
}

// read claims and returns a page with its overflow.
func (p *pages) read(id uint64) (page []byte, flags, count uint16, err error) {
	for n, overflow := uint64(0), uint64(0); n <= overflow; n++ {
		if err := p.claim(id + n); err != nil {
			return nil, 0, 0, err
		}
		page = append(page, make([]byte, p.size)...)
		if _, err := p.file.ReadAt(page[n*p.size:], int64((id+n)*p.size)); err != nil {
			return nil, 0, 0, err
		}
		if order.Uint64(page) != id {
			return nil, 0, 0, errors.New("a page has the wrong number")
		}
		overflow = uint64(order.Uint32(page[12:]))
	}
	return slices.Clip(page), order.Uint16(page[8:]), order.Uint16(page[10:]), nil
}

// tree walks the pages below id. firstKey is what its parent files it under, or nil for a root.
func (p *pages) tree(id uint64, firstKey []byte) error {
	page, flags, count, err := p.read(id)
	if err != nil {
		return err
	}
	if flags != branchPage && flags != leafPage {
		return errors.New("a page has the wrong type")
	}
	for i := range int(count) {
		element := page[pageHeader+i*elementSize:]
		var key []byte
		if flags == branchPage {
			key = element[order.Uint32(element):][:order.Uint32(element[4:])]
			err = p.tree(order.Uint64(element[8:]), key)
		} else {
			data := element[order.Uint32(element[4:]):]
			key = data[:order.Uint32(element[8:])]
			if value := data[len(key):][:order.Uint32(element[12:])]; order.Uint32(element)&bucketLeaf != 0 {
				err = p.bucket(value)
			}
		}
		if err != nil {
			return err
		}
		if i == 0 && firstKey != nil && !bytes.Equal(key, firstKey) {
			return errors.New("a page is filed under the wrong key")
		}
	}
	return nil
}

// bucket checks a bucket, which has pages of its own or a single leaf inside its header.
func (p *pages) bucket(header []byte) error {
	if root := order.Uint64(header); root != 0 {
		return p.tree(root, nil)
	}
	if order.Uint16(header[16+8:]) != leafPage {
		return errors.New("an inline bucket is not a leaf")
	}
	return nil
}

func (p *pages) free(id uint64) error {
	page, flags, short, err := p.read(id)
	if err != nil {
		return err
	}
	if flags != freelistPage {
		return errors.New("the list of free pages has the wrong type")
	}
	ids, count := page[pageHeader:], uint64(short)
	if short == 0xFFFF {
		ids, count = ids[8:], order.Uint64(ids)
	}
	for i := range count {
		if err := p.claim(order.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}
