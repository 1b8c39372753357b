package jobs

import (
	"math/rand/v2"
	"strconv"

	"github.com/weirstreams/weir/bench/internal/jobs/schemas"
)

var (
	sections  = []string{"/products/", "/articles/", "/search/results/", "/help/topics/"}
	devices   = []string{"android", "iphone", "desktop", "tablet"}
	countries = []string{"BR", "DE", "FR", "GB", "IN", "JP", "NG", "US"}
)

const userPrefix = "user-"

func userID(number int32) string { return userPrefix + strconv.Itoa(int(number)) }

// Contents follow from a record's numbers, so the checker need not keep them.

func clickOf(id int) schemas.Click {
	bits := rand.NewPCG(uint64(id), 1).Uint64()
	return schemas.Click{
		ClickID:     int64(id),
		Page:        pick(sections, bits) + strconv.FormatUint(bits>>8%1_000_000, 10),
		Device:      pick(devices, bits>>4),
		DwellMillis: int32(bits >> 40 % 60_000),
	}
}

func userOf(ev event) schemas.User {
	bits := rand.NewPCG(uint64(ev.user), uint64(ev.revision)).Uint64()
	return schemas.User{Name: "Customer " + strconv.FormatUint(bits>>16, 36), Country: pick(countries, bits), Revision: ev.revision}
}

func visitOf(id int, ev event) schemas.Visit {
	return schemas.Visit{Click: clickOf(id), User: userOf(ev)}
}

func pick(from []string, bits uint64) string { return from[bits%uint64(len(from))] }
