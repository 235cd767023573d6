// Package window shows an image or a buffer of pixels in a GLFW window, straight from the device.
//
// It is the only part of Scoria that needs cgo, and is empty unless it is built with -tags glfw.
// Tools that ignore tags show only this text, so here is its use:
//
//	w, err := window.Open("title", 960, 480) // options as for scoria.Open
//	defer w.Close()                          // closes the device too
//	pixels, err := scoria.New[uint32](w.Device(), 960*480)
//	defer pixels.Close()
//	for !w.ShouldClose() {
//		err = w.Present(ctx, pixels, 960, 480) // stretched to w.Size()
//	}
//
// The window's GLFW method gives its keyboard and mouse. With no display, the error of Open wraps ErrNoDisplay.
// As GLFW demands, use the package from the main goroutine alone, which importing it ties to the main thread.
package window
