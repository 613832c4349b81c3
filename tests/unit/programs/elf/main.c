int imported(int value)
{
	return value;
}

void complain(int value)
{
	(void)value;
}

int main(void)
{
	return 0;
}
