package main

func Example() {
	main()
	// Output: least 7 greatest 7
}
