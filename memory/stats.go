package memory

// Stats is a snapshot of a device's memory. Counters run from Open.
type Stats struct {
	// Budget is the lower of the user's budget and the driver's; under Pool, the pool's size.
	Budget int64 `json:"budget_bytes"`
	// LiveBytes are in resident buffers. ReservedBytes, which the budget bounds,
	// are held from the driver for them, and PeakDeviceBytes is the most that ever were.
	LiveBytes       int64 `json:"live_bytes"`
	ReservedBytes   int64 `json:"reserved_bytes"`
	PeakDeviceBytes int64 `json:"peak_device_bytes"`
	// PinnedBytes are held from the driver for staging, spilled data, and Binding and Transfer buffers.
	PinnedBytes int64 `json:"pinned_bytes"`

	// Buffers counts the open buffers, and BytesByUsage adds up their sizes, resident or not.
	Buffers      int             `json:"buffers"`
	BytesByUsage map[Usage]int64 `json:"bytes_by_usage"`

	// UploadedBytes and DownloadedBytes went into and out of resident buffers.
	// StagedBytes is the part of them that passed through a copy of ours on the host.
	UploadedBytes     int64 `json:"uploaded_bytes"`
	DownloadedBytes   int64 `json:"downloaded_bytes"`
	StagedBytes       int64 `json:"staged_bytes"`
	DriverAllocations int64 `json:"driver_allocations"`
	// Spills counts the times that a buffer with contents left the device.
	Spills int64 `json:"spills"`
}

// Stats returns the current figures. It still works after the device is closed.
func (m *Manager) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reap(&m.device)
	s := m.counters
	s.Budget, s.LiveBytes, s.ReservedBytes, s.PeakDeviceBytes = m.device.limit, m.device.live, m.device.reserved, m.device.peak
	s.PinnedBytes = m.staging.reserved + m.pinned.reserved
	s.BytesByUsage = map[Usage]int64{}
	for usage, bytes := range m.bytesByUsage {
		if bytes > 0 {
			s.BytesByUsage[Usage(usage)] = bytes
		}
	}
	return s
}
