package syntax

import "time"

const (
	tidAlphabet  = "234567abcdefghijklmnopqrstuvwxyz"
	tidLength    = 13
	tidClockBits = 10
	maxDatetime  = 64
)

// tidDigit is the value of one character of a TID, or -1.
func tidDigit(b byte) int {
	switch {
	case b >= '2' && b <= '7':
		return int(b - '2')
	case b >= 'a' && b <= 'z':
		return int(b-'a') + 6
	}
	return -1
}

// IsTID reports whether s is a timestamp identifier, such as a commit's rev.
func IsTID[T ~string | ~[]byte](s T) bool {
	if len(s) != tidLength || s[0] > 'j' {
		return false
	}
	for i := range tidLength {
		if tidDigit(s[i]) < 0 {
			return false
		}
	}
	return true
}

// TIDTime is the time that a TID claims, or the zero time if it is not a TID.
func TIDTime[T ~string | ~[]byte](tid T) time.Time {
	if !IsTID(tid) {
		return time.Time{}
	}
	var n uint64
	for i := range tidLength {
		n = n<<5 | uint64(tidDigit(tid[i]))
	}
	return time.UnixMicro(int64(n >> tidClockBits)).UTC()
}

// TID encodes t, to the microsecond, with the low ten bits of clock. Times before 1970 count as 1970.
func TID(t time.Time, clock uint) string {
	n := uint64(max(t.UnixMicro(), 0))<<tidClockBits | uint64(clock)&(1<<tidClockBits-1)
	var tid [tidLength]byte
	for i := tidLength - 1; i >= 0; i-- {
		tid[i] = tidAlphabet[n&31]
		n >>= 5
	}
	return string(tid[:])
}

// IsDatetime reports whether s is a real moment, written in the form that both RFC 3339 and
// ISO 8601 allow. time.Parse is laxer than that, and allocates for zones and errors.
func IsDatetime[T ~string | ~[]byte](s T) bool {
	const shape = "0000-00-00T00:00:00"
	if len(s) <= len(shape) || len(s) > maxDatetime || !hasShape(s[:len(shape)], shape) {
		return false
	}
	zone := s[len(shape):]
	if zone[0] == '.' {
		end := 1
		for end < len(zone) && is(zone[end], digit) {
			end++
		}
		if end == 1 {
			return false
		}
		zone = zone[end:]
	}
	offset, ok := zoneOffset(zone)
	month, day := time.Month(number(s[5:7])), number(s[8:10])
	hour, minute, second := number(s[11:13]), number(s[14:16]), number(s[17:19])
	t := time.Date(number(s[:4]), month, day, hour, minute, second, 0, time.UTC)
	_, realMonth, realDay := t.Date()
	return ok && realMonth == month && realDay == day && minute < 60 && second < 60 && t.Add(-offset).Year() >= 0
}

func zoneOffset[T ~string | ~[]byte](zone T) (time.Duration, bool) {
	if len(zone) == 1 {
		return 0, zone[0] == 'Z'
	}
	if !hasShape(zone, "+00:00") && !hasShape(zone, "-00:00") {
		return 0, false
	}
	hours, minutes := number(zone[1:3]), number(zone[4:6])
	offset := time.Duration(hours*60+minutes) * time.Minute
	if zone[0] == '-' {
		offset = -offset
	}
	return offset, hours < 24 && minutes < 60 && (offset != 0 || zone[0] == '+')
}

// hasShape compares s with shape, in which 0 stands for any digit.
func hasShape[T ~string | ~[]byte](s T, shape string) bool {
	if len(s) != len(shape) {
		return false
	}
	for i := range len(shape) {
		if s[i] != shape[i] && (shape[i] != '0' || !is(s[i], digit)) {
			return false
		}
	}
	return true
}

func number[T ~string | ~[]byte](digits T) (n int) {
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}
