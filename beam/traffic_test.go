package scoriabeam

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/coder"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// traffic is bytes, by where they went.
type traffic map[string]int64

// received counts the elements that reach the worker.
var received struct{ centroids, partials, others atomic.Int64 }

func countingDecode(t reflect.Type, encoded []byte) (beam.T, error) {
	counter := &received.others
	switch t {
	case reflect.TypeFor[Centroids]():
		counter = &received.centroids
	case reflect.TypeFor[parts]():
		counter = &received.partials
	}
	counter.Add(int64(len(encoded)))
	return decode(t, encoded)
}

func init() { beam.RegisterFunction(countingDecode) }

func useDecoder(decoder any) {
	for _, value := range codedTypes {
		coder.RegisterCoder(reflect.TypeOf(value), encode, decoder)
	}
}

// trafficSoFar asks the kernel for all that the driver, Prism and the worker have sent: nothing else is in the namespace.
func trafficSoFar(t testing.TB) traffic {
	interfaces, err := os.ReadFile("/proc/net/dev")
	require.NoError(t, err)
	_, counters, found := strings.Cut(string(interfaces), " lo:")
	require.True(t, found)
	network, err := strconv.ParseInt(strings.Fields(counters)[0], 10, 64)
	require.NoError(t, err)
	return traffic{
		"centroids": received.centroids.Load(), "partials": received.partials.Load(), "others": received.others.Load(),
		"network": network, "folder": watched.otherBytes.Load(), "shards": watched.shardBytes.Load(),
	}
}

// trafficOfPass runs a pass as KMeans does, and holds it to a bound in which the rows do not appear.
// Prism splits a bundle that is slow, down to one shard, and each bundle gets the centroids.
func trafficOfPass(t testing.TB, m *sharded, k int) traffic {
	useDecoder(countingDecode)
	defer useDecoder(decode)
	d := driver{exchange: exchange{watchedScheme + m.folder, run}, shards: m.Shards, k: k}
	before := trafficSoFar(t)
	_, err := d.pass(t.Context(), m.firstAsCentroids(k).Values)
	require.NoError(t, err)
	moved := trafficSoFar(t)
	for where := range moved {
		moved[where] -= before[where]
	}
	const header, listing = 32, 4096
	shards, centroids := int64(len(m.files)), int64(8*k*m.columns+header)
	partial := 2*centroids + 8*int64(k)
	assert.Positive(t, moved["partials"])
	assert.LessOrEqual(t, moved["partials"], (shards+shards/fanIn)*partial)
	assert.LessOrEqual(t, moved["centroids"], shards*centroids)
	assert.LessOrEqual(t, moved["folder"], 2*(centroids+partial))
	assert.LessOrEqual(t, moved["others"], shards*listing)
	return moved
}

func TestLaterPassesMoveNoRows(t *testing.T) {
	const rows, columns = 9000, 6
	onPrism(t)
	m := newSharded(t, []int{rows, rows}, columns)
	assert.EqualValues(t, 2*rows*(columns+1)*4, trafficOfPass(t, m, 4)["shards"])
	assert.Zero(t, trafficOfPass(t, m, 4)["shards"])
}

func BenchmarkPassTraffic(b *testing.B) {
	const k, columns = 128, 64
	for _, size := range []struct{ shards, rows int }{{8, 1 << 13}, {8, 1 << 16}, {8, 1 << 19}, {64, 1 << 16}} {
		b.Run(fmt.Sprintf("shards=%d/rows=%d", size.shards, size.rows), func(b *testing.B) {
			onPrism(b)
			m := newSharded(b, slices.Repeat([]int{size.rows / size.shards}, size.shards), columns)
			first, later := trafficOfPass(b, m, k), traffic{}
			for b.Loop() {
				for where, bytes := range trafficOfPass(b, m, k) {
					later[where] += bytes
				}
			}
			b.ReportMetric(float64(first["shards"]), "shards-B/first-pass")
			for where, bytes := range later {
				b.ReportMetric(float64(bytes)/float64(b.N), where+"-B/pass")
			}
		})
	}
}
