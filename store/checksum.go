package store

import (
	"encoding/binary"
	"hash/crc32"
)

// Every value in a bucket ends with a CRC-32C of its table, its key and itself. So a value does not pass under
// another key than the one that it was written with.
const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(t Table, key, value []byte) uint32 {
	return crc32.Update(crc32.Update(uint32(t), castagnoli, key), castagnoli, value)
}

// appendChecksum uses the spare capacity of value, if it has any.
func appendChecksum(t Table, key, value []byte) []byte {
	return binary.BigEndian.AppendUint32(value, checksum(t, key, value))
}

// storedChecksum returns the checksum that raw ends with, or 0 if it is too short to have one.
func storedChecksum(raw []byte) uint32 {
	if len(raw) < checksumSize {
		return 0
	}
	return binary.BigEndian.Uint32(raw[len(raw)-checksumSize:])
}

// verified returns raw without its checksum, or nil if the checksum is wrong.
func verified(t Table, key, raw []byte) []byte {
	size := len(raw) - checksumSize
	if size < 0 || checksum(t, key, raw[:size]) != storedChecksum(raw) {
		return nil
	}
	return raw[:size:size]
}

// repairKey looks for one bit of key whose flipping makes the checksum right. It flips that bit, and returns
// the index of its byte. If there is none it returns -1.
func repairKey(t Table, key, raw []byte) int {
	for bit := range 8 * len(key) {
		key[bit/8] ^= 1 << (bit % 8)
		if verified(t, key, raw) != nil {
			return bit / 8
		}
		key[bit/8] ^= 1 << (bit % 8)
	}
	return -1
}
