// Classes that are not passed or laid out as they seem.
volatile long sink;

struct Ticket {
	long number;
	explicit Ticket(long n) : number(n)
	{
	}
	Ticket(const Ticket &other, long more = 0) : number(other.number + more)
	{
	}
};

struct Base {
	long depth = 31;
};

struct Side : virtual Base {
	long width = 32;
};

struct First {
	virtual void anchor();
	long height = 33;
};

void First::anchor()
{
}

struct Whole : First, Side {
};

__attribute__((noinline)) Ticket punch(Ticket ticket, long hole)
{
	return Ticket(ticket.number + hole);
}

__attribute__((noinline)) void inspect(Whole *whole)
{
	sink = whole->depth;
}

int main(int argc, char **)
{
	Whole whole;
	void (*volatile unknown)(Whole *) = inspect;

	unknown(&whole);
	sink = punch(Ticket(40 + argc), 50 + argc).number;
}
