"""What everything else stands on: the row of the table, modes, trees and input conversion."""
