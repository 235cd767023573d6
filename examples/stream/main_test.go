package main

func Example() {
	main()
	// Output:
	// lengths from 5.000 to 5.000
	// within the budget: true
}
