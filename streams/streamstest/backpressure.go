package streamstest

import "sync/atomic"

func (d *Driver) backpressure(topic string) *atomic.Bool {
	if d.pressures == nil {
		d.pressures = map[string]*atomic.Bool{}
	}
	if d.pressures[topic] == nil {
		d.pressures[topic] = new(atomic.Bool)
	}
	return d.pressures[topic]
}

// updateBackpressure, on the rough road, takes any reader with input to be far behind.
func (d *Driver) updateBackpressure() {
	for topic, pressure := range d.pressures {
		behind := false
		for _, t := range d.tasks {
			behind = behind || t.sub.ReadsRepartition(topic) && t.hasInput()
		}
		pressure.Store(behind && d.random != nil)
	}
}
