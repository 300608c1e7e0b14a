// Package source reads upstream streams.
package source
